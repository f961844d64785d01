# deblurkit._cuda, with a static CUDA runtime so that it imports without a driver.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Machine code runs on every GPU of its major version, and the newest one's PTX on those still to come.
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(FILTER known INCLUDE REGEX "^(75|[89]0|[1-9][0-9]0)$")
  list(SORT known COMPARE NATURAL)
  list(GET known -1 newest)
  list(TRANSFORM known REPLACE "^90$" 90a)  # with Hopper's own instructions
  list(TRANSFORM known APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${known} ${newest}-virtual)
endif()
enable_language(CUDA)

pybind11_add_module(_cuda NO_EXTRAS cuda/module.cpp
                    cuda/band_backward.cu cuda/band_forward.cu cuda/walk_backward.cu cuda/walk_forward.cu
                    cuda/hopper/backward.cu cuda/hopper/forward.cu cuda/hopper/plan.cu
                    cuda/predict_iac_backward.cu cuda/predict_iac_forward.cu cuda/iac_backward.cu cuda/iac_forward.cu
                    cuda/haar_dwt.cu cuda/haar_idwt.cu cuda/laplace.cu cuda/bias_activate.cu)
set_target_properties(_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
target_compile_options(_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)
install(TARGETS _cuda DESTINATION .)
