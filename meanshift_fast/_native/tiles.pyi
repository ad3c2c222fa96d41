# Only other kernels use this module, through its .pxd file.
