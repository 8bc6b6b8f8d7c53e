import pytest
import torch

# The learner's tests use tiny tensors, where a second thread only adds overhead.
torch.set_num_threads(1)


def pytest_collection_modifyitems(items):
    for item in items:
        if not item.get_closest_marker("integration"):
            item.add_marker(pytest.mark.unit)
