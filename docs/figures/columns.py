import meanshift_fast as msf

X = msf.datasets.make_contaminated(20_000, 20, shift=3.0, mean=10.0).X
fit = msf.robust_mean(X)
fit.plot(X)
