import pytest


@pytest.fixture(params=["torch", "mlx"])
def backend(request):
    pytest.importorskip(f"stylescope.engine.{request.param}")
    return request.param
