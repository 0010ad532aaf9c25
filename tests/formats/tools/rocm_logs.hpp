#pragma once

// Made-up output in the layouts of AMD's tools. Each is a whole run that ended well.

#include <string>

namespace fleetvet::testing {

inline const std::string transferbench_p2p = R"(TransferBench v1.62.00
P2P_MODE             =            0 : Running Uni + Bi transfers
Bytes Per Direction 268435456
Unidirectional copy peak bandwidth GB/s [Local read / Remote write] (GPU-Executor: GFX)
 SRC+EXE\DST    CPU 00    CPU 01       GPU 00    GPU 01
  CPU 00  ->     90.00     80.00        40.00     31.00
  CPU 01  ->     80.00     90.00        30.00     41.00

  GPU 00  ->     55.00     54.00      1800.00     48.00
  GPU 01  ->     53.00     56.00        49.00   1810.00
                           CPU->CPU  CPU->GPU  GPU->CPU  GPU->GPU
Averages (During UniDir):     80.00     35.50     54.50     48.50

Bidirectional copy peak bandwidth GB/s [Local read / Remote write] (GPU-Executor: GFX)
     SRC\DST    CPU 00    CPU 01       GPU 00    GPU 01
  CPU 00  ->       N/A     70.00        40.00     30.00
  CPU 00 <-        N/A     70.00        50.00     50.00
  CPU 00 <->       N/A    140.00        90.00     80.00

  CPU 01 <->    140.00       N/A        80.00     90.00

  GPU 00  ->     50.00     50.00          N/A     45.00
  GPU 00 <-      41.00     30.00          N/A     46.00
  GPU 00 <->     91.00     80.00          N/A     91.50

  GPU 01 <->     80.00     92.00        92.50       N/A
)";

inline const std::string transferbench_transfers = R"(TransferBench v1.60.00
Test 1:
 Executor: GPU 02 |   47.000 GB/s |    1.428 ms |     67108864 bytes | 47.100 GB/s (sum)
     Transfer 00  |   47.100 GB/s |    1.425 ms |     67108864 bytes | F2 -> G002:008 -> F3
 Executor: DMA 01 |   52.000 GB/s |    1.290 ms |     67108864 bytes | 52.500 GB/s (sum)
     Transfer 01  |   52.500 GB/s |    1.278 ms |     67108864 bytes | C0 -> D001:001 -> G1
 Aggregate (CPU)  |   90.000 GB/s |    1.491 ms |    134217728 bytes | Overhead: 0.063 ms
)";

inline const std::string rccl_log =
    R"(# nThread 1 nGpus 2 minBytes 1073741824 maxBytes 1073741824 step: 1048576(bytes) warmup iters: 5 iters: 20
#
rccl-tests: Version develop:0a1b2c3
# Using devices
#   Rank  0 Pid    311 on    oak7 device  0 [0000:25:00.0] AMD Instinct MI300X
#   Rank  1 Pid    311 on    oak7 device  1 [0000:05:00.0] AMD Instinct MI300X
RCCL version : 2.22.3-HEAD:4d5e6f7
HIP version  : 6.3.42131-fa1d09cbd
ROCm version : 6.3.0.0-39-e7f0000
Hostname     : oak7
#
#                                                    out-of-place                  in-place
#      size      count    type  redop  root     time  algbw  busbw #wrong     time  algbw  busbw #wrong
#       (B) (elements)                          (us) (GB/s) (GB/s)            (us) (GB/s) (GB/s)
 1073741824  268435456   float    sum    -1    22370  48.00  48.00      0    21475  50.00  50.00      0
# Errors with asterisks indicate errors that have exceeded the maximum threshold.
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 49
)";

}  // namespace fleetvet::testing
