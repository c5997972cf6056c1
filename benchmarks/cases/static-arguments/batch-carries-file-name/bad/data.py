import numpy as np


def scans(patients):
    rng = np.random.default_rng(0)
    for patient in patients:
        volume = rng.random((4, 4, 4), dtype=np.float32)
        yield {"volume": volume, "label": volume > 0.4, "path": f"{patient}.nii.gz"}
