"""usage: vendor_calls.py FOLDER

Gives uroce's device to the vendors' libraries in FOLDER, and to their libibverbs, and prints what they answer.
"""
import json
import sys
from ctypes import CDLL, POINTER, c_bool, c_char, c_void_p, create_string_buffer, get_errno

own, mlx5, efa = (CDLL(f"{sys.argv[1]}/lib{name}.so.1", use_errno=True) for name in ("ibverbs", "mlx5", "efa"))
own.ibv_get_device_list.restype = POINTER(POINTER(c_char))
own.ibv_open_device.restype = own.ibv_alloc_pd.restype = POINTER(c_char)
mlx5.mlx5dv_is_supported.restype, mlx5.ibv_import_pd.restype = c_bool, c_void_p
device = own.ibv_get_device_list(None)[0]
context = own.ibv_open_device(device)
# Through a vendor's handle these names are rdma-core's own, as are those that uroce does not know.
print(json.dumps({"mlx5": mlx5.mlx5dv_is_supported(device),
                  "efa": efa.efadv_query_device(context, create_string_buffer(256), 256),
                  "number": mlx5.ibv_dealloc_pd(own.ibv_alloc_pd(context)),
                  "pointer": [mlx5.ibv_import_pd(context, 1), get_errno()]}))
