# Usage: Rscript bandwidths.R KINDS LEVEL_COUNTS START_COUNT < rows
# Prints np's CPU seconds, then its bandwidths.
suppressPackageStartupMessages(library(np))
options(np.messages = FALSE)
arguments <- commandArgs(trailingOnly = TRUE)
kinds <- strsplit(arguments[1], "")[[1]]
level_counts <- as.integer(strsplit(arguments[2], ",")[[1]])
start_count <- as.integer(arguments[3])

rows <- read.table(file("stdin"))
for (j in which(kinds != "c")) {
  rows[[j]] <- factor(rows[[j]], levels = seq_len(level_counts[j]) - 1, ordered = kinds[j] == "o")
}
timing <- system.time(result <- npudensbw(dat = rows, nmulti = start_count))
stopifnot(
  result$method == "cv.ml", result$okertype == "liracine", result$ukertype == "aitchisonaitken"
)
cat(timing[["user.self"]] + timing[["sys.self"]], format(result$bw, digits = 15))
