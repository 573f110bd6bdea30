# The simulated driver and the stand-ins. They land in this folder of the build, and are never installed.
set(CMAKE_CXX_STANDARD 17)
include_directories(SYSTEM ${HALOD_CUDA_INCLUDE} ${HALOD_NVRTC_INCLUDE} ${HALOD_NCCL_INCLUDE})

add_library(cuda SHARED devices.c launches.c memory.c streams.c threads.c traffic.c)
set_target_properties(cuda PROPERTIES SOVERSION 1)
target_link_libraries(cuda PRIVATE halod_os -Wl,-Bsymbolic)

# Tests compile a thousand kernels, so these flags are for a quick compile first. The driver checks their accesses.
set(flags "-std=c++17 -Og -mfma -ffp-contract=off -fno-math-errno -fno-exceptions -fno-asynchronous-unwind-tables")
string(APPEND flags " -Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers")
string(APPEND flags " -Wno-maybe-uninitialized")
string(APPEND flags " -nostdinc -nostdlib -shared -fPIC -fvisibility=hidden -pipe -include gpu/kernels/device.cuh")
if(HALOD_SANITIZE MATCHES undefined)
  string(APPEND flags " -fsanitize=signed-integer-overflow,shift,bounds,integer-divide-by-zero")
  string(APPEND flags " -fsanitize-undefined-trap-on-error")
endif()
# No real NVRTC has this minor version, so a kernel cache never mixes the two.
set(minor 99)
add_library(nvrtc SHARED nvrtc.c)
set_target_properties(nvrtc PROPERTIES SOVERSION ${HALOD_CUDA_MAJOR})
set_source_files_properties(nvrtc.c PROPERTIES OBJECT_DEPENDS
                            "${CMAKE_CURRENT_SOURCE_DIR}/override/gpu/kernels/device.cuh")
target_compile_definitions(nvrtc PRIVATE SIMULATED_FOLDER="${CMAKE_CURRENT_BINARY_DIR}" SIMULATED_NVRTC_MINOR=${minor}
                                         SIMULATED_CXX="${CMAKE_CXX_COMPILER}" SIMULATED_CXX_FLAGS="${flags}")
target_link_libraries(nvrtc PRIVATE cuda halod_os PkgConfig::libxxhash)
file(CREATE_LINK libnvrtc.so ${CMAKE_CURRENT_BINARY_DIR}/libnvrtc-builtins.so.${HALOD_CUDA_MAJOR}.${minor} SYMBOLIC)

add_library(ucx_with_cuda MODULE ucx_with_cuda.c)
target_link_libraries(ucx_with_cuda cuda halod_core PkgConfig::ucx ${CMAKE_DL_LIBS})

if(HALOD_HAS_NCCL)
  add_library(nccl SHARED nccl.c)
  set_target_properties(nccl PROPERTIES SOVERSION 2)
  target_link_libraries(nccl PRIVATE cuda halod_os)
endif()

if(HALOD_HAS_NCCL AND cmocka_FOUND)
  add_executable(test_simulator test_simulator.c specimens.cu)
  set_source_files_properties(specimens.cu PROPERTIES LANGUAGE CXX
                              COMPILE_OPTIONS "-xc++;-std=c++17;-fPIC;-fno-exceptions;-Wno-shadow;-Wno-missing-field-initializers")
  set_target_properties(test_simulator PROPERTIES ENABLE_EXPORTS ON)
  target_include_directories(test_simulator BEFORE PRIVATE override)
  target_link_libraries(test_simulator cuda nccl PkgConfig::cmocka Threads::Threads)
  add_test(NAME test_simulator COMMAND test_simulator)
endif()
