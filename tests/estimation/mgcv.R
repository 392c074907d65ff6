# Writes mgcv.csv, from the table that test_penalties.py makes:
#   python tests/estimation/test_penalties.py | Rscript tests/estimation/mgcv.R > tests/estimation/mgcv.csv
suppressMessages(library(mgcv))
d <- read.csv(file("stdin"))
grid <- data.frame(u = seq(min(d$u), max(d$u), length = 15), hour = 6)
curve <- function(name, fit, rows, term) {
  p <- predict(fit, rows, se.fit = TRUE, unconditional = TRUE)
  data.frame(name, fit = signif(p$fit, 6), se = signif(p$se.fit, 6), edf = round(summary(fit)$edf[term], 3))
}
both <- gam(y ~ s(u, bs = "cr") + s(hour, bs = "cc"), knots = list(hour = seq(0, 24, length = 10)),
            data = d, method = "REML")
hours <- data.frame(u = 2, hour = seq(min(d$hour), max(d$hour), length = 15))
counts <- gam(n ~ s(u, bs = "cr"), family = poisson, data = d, method = "REML")
at_home <- d[-1, ][head(d$z, -1) == "home", ]
moves <- gam(z == "away" ~ s(u, bs = "cr"), family = binomial, data = at_home, method = "REML",
             knots = list(u = quantile(unique(d$u), 0:9 / 9)))
write.csv(rbind(curve("gaussian", both, grid, 1), curve("periodic", both, hours, 2),
                curve("poisson", counts, grid, 1), curve("move", moves, grid, 1)), row.names = FALSE, quote = FALSE)
