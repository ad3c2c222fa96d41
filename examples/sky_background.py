"""The sky level of the Hubble eXtreme Deep Field, from the copy inside scikit-image (NASA, public domain).

Light from galaxies only ever adds to a pixel, so it pulls the mean and the median of the image above the sky.
"""

import numpy as np
from scipy import ndimage
from skimage import data

import meanshift_fast as msf

image = data.hubble_deep_field()
pixels = image.reshape(-1, 3)
sky = msf.robust_location(image, axis=(0, 1), side="above")

# There is no ground truth, but pixels far from any source give a check that uses their positions.
sources = ndimage.gaussian_filter(image.mean(axis=2), 1.5) > 25
blank = image[ndimage.distance_transform_edt(~sources) > 10]

print(f"{'':22}{'red':>7}{'green':>7}{'blue':>7}")
for name, level in {
    "mean": pixels.mean(axis=0),
    "median": np.median(pixels, axis=0),
    "robust_location": sky.mean,
    "pixels far from light": blank.mean(axis=0),
}.items():
    print(f"{name:22}" + "".join(f"{value:7.2f}" for value in level))
print("\nShare of the pixels taken to hold a source:", sky.contamination.round(2))
print("The sky's noise:", sky.noise, "fits:", sky.model_ok)
