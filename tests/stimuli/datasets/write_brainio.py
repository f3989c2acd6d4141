"""Write an assembly with Brain-Score's own library, in its environment: ARRAYS.npz OUT.nc."""

import sys

import numpy as np
from brainscore_core.supported_data_standards.brainio.assemblies import NeuroidAssembly
from brainscore_core.supported_data_standards.brainio.packaging import write_netcdf

arrays = dict(np.load(sys.argv[1]))
values = arrays.pop("values")
coordinates = {name.split("/")[1]: (name.split("/")[0], array) for name, array in arrays.items()}
write_netcdf(NeuroidAssembly(values, coords=coordinates, dims=("presentation", "neuroid")), sys.argv[2])
