// Below compute capability 8.0, dfdx 0.13 defines two functions that CUDA has had since 12.2. CUDA's are declared
// first here, and dfdx's then get other names.
#include <cuda_fp16.h>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define __hmax_nan own_hmax_nan
#define __hmin_nan own_hmin_nan
#endif
