"""The sky level of the Hubble eXtreme Deep Field, from the copy inside scikit-image (NASA, public domain).

Light from galaxies only ever adds to a pixel, so it pulls the mean and the median of the image above the sky.
"""

import warnings

import numpy as np
from scipy import ndimage
from skimage import data

import meanshift_fast as msf

image = data.hubble_deep_field()
pixels = image.reshape(-1, 3)

with warnings.catch_warnings(record=True) as notes:
    warnings.simplefilter("always", msf.ModelWarning)
    fit = msf.robust_mean(pixels)

# There is no ground truth, but pixels far from any source give a check that uses their positions.
sources = ndimage.gaussian_filter(image.mean(axis=2), 1.5) > 25
blank = image[ndimage.distance_transform_edt(~sources) > 10]

print(f"{'':22}{'red':>7}{'green':>7}{'blue':>7}")
for name, level in {
    "mean": pixels.mean(axis=0),
    "median": np.median(pixels, axis=0),
    "robust_mean": fit.mean,
    "pixels far from light": blank.mean(axis=0),
}.items():
    print(f"{name:22}" + "".join(f"{value:7.2f}" for value in level))
print(f"\n{fit.contamination:.0%} of the pixels were taken to hold a source.")
for note in notes:
    print("Warning:", note.message)

fit.plot(pixels).savefig("sky_background.png")
print("wrote sky_background.png")
