"""A survey that visits whole villages and oversamples the old. One meter in eight reads 60 too high."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import meanshift_fast as msf

rng = np.random.default_rng(0)
people = pd.DataFrame({"village": rng.integers(120, size=40_000), "age": rng.uniform(20, 80, 40_000)})
people["region"] = np.array(["east", "north", "west"])[people.village % 3]
village_effect = rng.normal(0, 2, 120)[people.village]
people["pressure"] = 100 + 0.5 * people.age + 4 * (people.region == "west") + village_effect + rng.normal(0, 6, 40_000)

chance = np.where(people.age > 60, 0.4, 0.1)
survey = people.assign(weight=1 / chance)[rng.random(len(people)) < chance]
survey.loc[rng.random(len(survey)) < 1 / 8, "pressure"] += 60

means = msf.robust_location(survey.pressure, by=survey.region, weights=survey.weight, cluster=survey.village)
truth = people.groupby("region").pressure.mean()
print(means.to_frame().assign(truth=truth).round(2))

line = msf.robust_regression("pressure ~ age + region", survey, weights="weight", cluster="village")
print(line.to_frame().round(3))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.plot(truth.to_numpy(), "k_", markersize=25, label="population")
means.plot(ax=left)
line.plot(survey, ax=right)
plt.show()
