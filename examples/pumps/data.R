# D. P. Gaver and I. G. O'Muircheartaigh (1987), Technometrics 29. Hours are in thousands.
failures <- c(5, 1, 5, 14, 3, 19, 1, 1, 4, 22)
hours <- c(94.32, 15.72, 62.88, 125.76, 5.24, 31.44, 1.048, 1.048, 2.096, 10.48)
