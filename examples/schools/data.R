# D. B. Rubin (1981), Journal of Educational Statistics 6, rounded to whole points.
estimate <- c(28, 8, -3, 7, -1, 1, 18, 12)
error <- c(15, 10, 16, 11, 9, 11, 10, 18)
