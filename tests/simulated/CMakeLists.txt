# The simulated driver and the stand-ins. They land in this folder of the build, and are never installed.
set(CMAKE_CXX_STANDARD 17)
include_directories(SYSTEM ${HALOD_CUDA_INCLUDE} ${HALOD_NCCL_INCLUDE})

halod_compile_ptx(${CMAKE_CURRENT_SOURCE_DIR}/specimens.cu ${CMAKE_CURRENT_BINARY_DIR}/specimens.ptx)
halod_embed(${CMAKE_CURRENT_BINARY_DIR}/ptx_texts.c ptx_texts ${HALOD_PTX_FILES} ${CMAKE_CURRENT_BINARY_DIR}/specimens.ptx)

add_library(simulated_kernels OBJECT ${HALOD_KERNEL_SOURCES} specimens.cu)
set_source_files_properties(${HALOD_KERNEL_SOURCES} specimens.cu PROPERTIES LANGUAGE CXX)
target_include_directories(simulated_kernels BEFORE PRIVATE override)
target_compile_options(simulated_kernels PRIVATE -xc++ -fno-exceptions -Wno-shadow -Wno-missing-field-initializers)

add_library(cuda SHARED devices.c launches.c memory.c streams.c threads.c traffic.c
            ${CMAKE_CURRENT_BINARY_DIR}/ptx_texts.c ${CMAKE_CURRENT_BINARY_DIR}/specimens.ptx)
set_target_properties(cuda PROPERTIES SOVERSION 1)
target_link_libraries(cuda PRIVATE simulated_kernels halod_os -Wl,-Bsymbolic)
add_dependencies(cuda halod_gpu)

add_library(ucx_with_cuda MODULE ucx_with_cuda.c)
target_link_libraries(ucx_with_cuda cuda halod_core PkgConfig::ucx ${CMAKE_DL_LIBS})

if(HALOD_HAS_NCCL)
  add_library(nccl SHARED nccl.c)
  set_target_properties(nccl PROPERTIES SOVERSION 2)
  target_link_libraries(nccl PRIVATE cuda halod_os)
endif()

if(HALOD_HAS_NCCL AND cmocka_FOUND)
  add_executable(test_simulator test_simulator.c)
  target_link_libraries(test_simulator cuda nccl PkgConfig::cmocka Threads::Threads)
  add_test(NAME test_simulator COMMAND test_simulator)
endif()
