# deblurkit._cpu: the kernels once per instruction set, behind code that any processor can run.
include(CheckCXXCompilerFlag)

pybind11_add_module(_cpu NO_EXTRAS cpu/module.cpp cpu/memory.cpp cpu/threads.cpp)
install(TARGETS _cpu DESTINATION .)

set(instruction_sets baseline)
if(NOT MSVC)
  # With trapping math, GCC will not vectorise a conditional.
  set(kernel_flags -fno-trapping-math -ffp-contract=fast)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
    list(APPEND instruction_sets avx2 avx512)
    set(flags_avx2 -mavx2 -mfma -mf16c)
    set(flags_avx512 ${flags_avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
    set(flags_avx512_bf16 ${flags_avx512} -mavx512bf16)
    check_cxx_compiler_flag(-mavx512bf16 compiler_has_bf16)
    if(compiler_has_bf16)
      list(APPEND instruction_sets avx512_bf16)
    endif()
  endif()
endif()

foreach(name IN LISTS instruction_sets)
  add_library(cpu_${name} OBJECT
              cpu/kernels.cpp cpu/transfer.cpp cpu/product.cpp
              cpu/iac_forward.cpp cpu/iac_backward.cpp cpu/predict_iac_forward.cpp cpu/predict_iac_backward.cpp
              cpu/haar_dwt.cpp cpu/haar_idwt.cpp cpu/laplace.cpp cpu/bias_activate.cpp
              cpu/winograd/convolve.cpp cpu/winograd/weight_gradient.cpp)
  target_compile_definitions(cpu_${name} PRIVATE DEBLURKIT_ISA=${name})
  target_compile_options(cpu_${name} PRIVATE ${kernel_flags} ${flags_${name}})
  target_compile_definitions(_cpu PRIVATE DEBLURKIT_HAS_${name})
  target_link_libraries(_cpu PRIVATE cpu_${name})
endforeach()
