"""An A/B test in which a change does nothing, but bots reach one arm; and a second change that works."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import meanshift_fast as msf

rng = np.random.default_rng(0)
visits = pd.DataFrame({"user": rng.integers(3000, size=12_000)})
visits["arm"] = np.array(["control", "new banner", "new search"])[visits.user % 3]
habit = rng.normal(0, 1, 3000)[visits.user]
visits["seconds"] = 20 + habit + rng.gamma(4, size=len(visits)) - 0.8 * (visits.arm == "new search")
visits.loc[(visits.arm == "new banner") & (rng.random(len(visits)) < 0.15), "seconds"] += 30

found = msf.compare_groups(visits, "arm", reference="control", cluster="user")
print(found.to_frame().round(3))

banner, control = (visits.seconds[visits.arm == arm] for arm in ("new banner", "control"))
yuen = stats.ttest_ind(banner, control, equal_var=False, trim=0.2)
print(f"Yuen's test gives the banner p = {yuen.pvalue:.1g}")
found.plot()
plt.show()
