"""Stack 100 frames that hold cosmic rays, and a satellite's trail in a quarter of them."""

import matplotlib.pyplot as plt
import numpy as np
from astropy.stats import sigma_clip

import meanshift_fast as msf

rng = np.random.default_rng(0)
y, x = np.mgrid[:96, :96]
sky = 100 + 4 * np.exp(-((x - 60) ** 2 + (y - 30) ** 2) / 150)  # with a faint galaxy
frames = rng.normal(sky, 5, (100, *sky.shape))
frames += 500 * (rng.random(frames.shape) < 0.01)  # cosmic rays
frames[:25] += 25 * (trail := np.abs(y - 0.6 * x - 25) < 3)

stacks = {
    "median": np.median(frames, axis=0),
    "MAD clipping": sigma_clip(frames, stdfunc="mad_std", axis=0).mean(axis=0),
    "robust_location": msf.robust_location(frames, axis=0).mean,
}

figure, panels = plt.subplots(1, 4, figsize=(11, 3.3), layout="constrained")
panels[0].imshow(frames[0], vmin=85, vmax=135, cmap="gray")
panels[0].set(title="one frame", xticks=[], yticks=[])
for panel, (name, image) in zip(panels[1:], stacks.items(), strict=True):
    print(title := f"{name}\nbias in the trail: {(image - sky)[trail].mean():.2f}")
    panel.imshow(image, vmin=98, vmax=106, cmap="gray")
    panel.set(title=title, xticks=[], yticks=[])
plt.show()
