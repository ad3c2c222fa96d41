import pytest

import meanshift_fast as msf
from meanshift_fast._native import simd


@pytest.fixture(autouse=True, params=["baseline", "avx2", "avx512"])
def build(request):
    if request.param not in simd.supported():
        pytest.skip(f"this CPU cannot run {request.param}")
    before = msf.instruction_set()
    simd.select(request.param)
    yield request.param
    simd.select(before)
