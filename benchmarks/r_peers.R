# Fit one of two models, and print its log-likelihood: Rscript r_peers.R WHAT FILE
arguments <- commandArgs(trailingOnly = TRUE)
file <- arguments[2]

if (arguments[1] == "cav") {
  write.csv(msm::cav, file, row.names = FALSE)
} else if (arguments[1] == "msm") {
  rates <- rbind(c(0, 0.148, 0, 0.0171), c(0, 0, 0.202, 0.081), c(0, 0, 0, 0.126), c(0, 0, 0, 0))
  errors <- rbind(c(0, 0.1, 0, 0), c(0.1, 0, 0.1, 0), c(0, 0.1, 0, 0), c(0, 0, 0, 0))
  fit <- msm::msm(
    state ~ years, subject = PTNUM, data = read.csv(file), qmatrix = rates, ematrix = errors,
    deathexact = 4, obstrue = firstobs, covariates = ~dage,
    control = list(fnscale = 4000, maxit = 10000, reltol = 1e-12)
  )
  cat(sprintf("%.6f\n", -fit$minus2loglik / 2))
} else {
  suppressMessages(library(depmixS4))
  rows <- read.csv(file)
  set.seed(1)
  model <- depmix(y ~ 1, rows, nstates = 3, transition = ~u_next, ntimes = rle(rows$id)$lengths)
  fit <- fit(model, verbose = FALSE)
  errors <- standardError(fit)
  cat(sprintf("%.6f\n", logLik(fit)))
}
