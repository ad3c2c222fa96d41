"""Stack frames whose sky level changes, and then map the sky behind a crowded field with photutils."""

import matplotlib.pyplot as plt
import numpy as np
from photutils.background import Background2D
from scipy import ndimage

import meanshift_fast as msf

rng = np.random.default_rng(0)
sky = 100 + np.add.outer(np.linspace(0, 0.3, 256), np.linspace(0, 0.1, 256))
stars = ndimage.gaussian_filter((rng.random(sky.shape) < 0.01) * 20 * rng.pareto(1.5, sky.shape), 1.0)
offsets = rng.normal(0, 5, 25)
frames = sky + stars + offsets[:, None, None] + rng.normal(0, 1, (25, *sky.shape))
frames[rng.random(frames.shape) < 0.01] += 500  # cosmic rays

# Against the first frame the scene cancels, which leaves each frame's offset.
found_offsets = msf.robust_location(frames[1:] - frames[0], axis=(1, 2)).mean
image = msf.robust_location(frames - np.r_[0, found_offsets][:, None, None], axis=0).mean


def sky_of_boxes(pixels: np.ndarray, axis: int) -> np.ndarray:
    return msf.robust_location(pixels, axis, side="above", nan_policy="omit").mean


errors = {
    "robust_location": Background2D(image, 32, sigma_clip=None, bkg_estimator=sky_of_boxes).background,
    "photutils' default": Background2D(image, 32).background,
}
errors = {name: background - sky - offsets[0] for name, background in errors.items()}

figure, panels = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for axes, (name, error) in zip(panels, errors.items(), strict=True):
    shown = axes.imshow(error, vmin=-0.2, vmax=0.2, cmap="RdBu_r")
    axes.set_title(f"{name}: off by {error.mean():.3f}")
figure.colorbar(shown, label="error of the sky")
plt.show()
