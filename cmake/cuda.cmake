# Builds the GPU back end if nvcc is at hand. Only the toolkit's compiler and headers are used: the driver and NCCL are
# loaded at run time. Sets HALOD_HAS_CUDA and HALOD_HAS_NCCL.
set(HALOD_CUDA AUTO CACHE STRING "AUTO, OFF, or ON to fail without the CUDA toolkit and nccl.h")
set(HALOD_CUDA_ARCHITECTURES 75 80 86 89 90 100 103 120 CACHE STRING "Oldest first; those that nvcc lacks are left out")

if(HALOD_CUDA)
  find_program(HALOD_NVCC nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(HALOD_CUDA AND HALOD_NVCC)
  file(REAL_PATH ${HALOD_NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH toolkit)
  cmake_path(GET toolkit PARENT_PATH toolkit)
  file(GLOB includes ${toolkit}/include ${toolkit}/targets/*/include ${toolkit}/../nccl/include)
  find_path(HALOD_CUDA_INCLUDE cuda.h HINTS ${includes} REQUIRED)
  find_path(HALOD_NCCL_INCLUDE nccl.h HINTS ${includes})
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE about)
  string(REGEX MATCH "release ([0-9]+)" ignored "${about}")
  if(CMAKE_MATCH_1 GREATER_EQUAL 12)
    set(HALOD_HAS_CUDA ON)
  endif()
endif()
if(HALOD_HAS_CUDA AND HALOD_NCCL_INCLUDE)
  set(HALOD_HAS_NCCL ON)
endif()

if(HALOD_HAS_NCCL)
  target_sources(halod_transport PRIVATE transport/nccl/nccl.c)
  target_include_directories(halod_transport SYSTEM PRIVATE ${HALOD_CUDA_INCLUDE} ${HALOD_NCCL_INCLUDE})
elseif(HALOD_CUDA STREQUAL "ON")
  message(FATAL_ERROR "HALOD_CUDA is ON, but nvcc 12 or later, or nccl.h, was not found")
else()
  target_sources(halod_transport PRIVATE transport/nccl/absent.c)
  message(STATUS "Building without NCCL")
endif()

if(NOT HALOD_HAS_CUDA)
  message(STATUS "Building for the CPU alone: the GPU back end needs nvcc 12 or later")
  add_library(halod_gpu STATIC gpu/absent/absent.c)
  target_link_libraries(halod_gpu PUBLIC halod_core)
  return()
endif()

execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known)
set(codes "")
foreach(architecture ${HALOD_CUDA_ARCHITECTURES})
  if(known MATCHES "sm_${architecture}\n")
    list(APPEND codes sm_${architecture})
  endif()
endforeach()
list(GET HALOD_CUDA_ARCHITECTURES 0 oldest)
list(JOIN codes "," codes)
message(STATUS "Building CUDA kernels for ${codes}, and PTX for later GPUs")

function(halod_compile_ptx source ptx)
  add_custom_command(
    OUTPUT ${ptx} DEPENDS ${source} DEPFILE ${ptx}.d VERBATIM COMMAND_EXPAND_LISTS
    COMMAND ${nvcc} --ptx -std=c++17 -arch=compute_${oldest} --fmad=false --ftz=false --prec-div=true --prec-sqrt=true
            $<$<BOOL:${HALOD_WERROR}>:--Werror=all-warnings> -I${PROJECT_SOURCE_DIR} -MD -MF ${ptx}.d -o ${ptx} ${source})
endfunction()

# Writes a C file in which `symbol` lists the contents of the files that follow.
function(halod_embed c_file symbol)
  foreach(file ${ARGN})
    cmake_path(GET file STEM name)
    string(APPEND embeds "EMBED_FILE(${symbol}_${name}, \"${file}\");\n")
    string(APPEND items "${symbol}_${name}, ")
  endforeach()
  file(CONFIGURE OUTPUT ${c_file} CONTENT "#include \"os/embed.h\"\n${embeds}const char *const ${symbol}[] = {${items}0};\n")
  set_source_files_properties(${c_file} PROPERTIES OBJECT_DEPENDS "${ARGN}")
endfunction()

# Each file becomes PTX once. That is assembled for every architecture, with ptxas's report kept beside it.
set(HALOD_KERNEL_DIR ${PROJECT_BINARY_DIR}/kernels)
file(MAKE_DIRECTORY ${HALOD_KERNEL_DIR})
file(GLOB HALOD_KERNEL_SOURCES CONFIGURE_DEPENDS gpu/kernels/*.cu)
foreach(source ${HALOD_KERNEL_SOURCES})
  cmake_path(GET source STEM name)
  set(stem ${HALOD_KERNEL_DIR}/${name})
  halod_compile_ptx(${source} ${stem}.ptx)
  add_custom_command(
    OUTPUT ${stem}.fatbin DEPENDS ${stem}.ptx VERBATIM
    COMMAND sh -c "\"$@\" 2>\"$0\" || ! cat \"$0\"" ${stem}.ptxas.txt ${nvcc} --fatbin --fmad=false -Xptxas=-v
            -arch=compute_${oldest} -code=${codes},compute_${oldest} -o ${stem}.fatbin ${stem}.ptx)
  list(APPEND HALOD_PTX_FILES ${stem}.ptx)
  list(APPEND fat_binaries ${stem}.fatbin)
endforeach()
halod_embed(${HALOD_KERNEL_DIR}/fat_binaries.c fat_binaries ${fat_binaries})

halod_layer(gpu halod_os)
target_sources(halod_gpu PRIVATE ${HALOD_KERNEL_DIR}/fat_binaries.c ${fat_binaries})
target_include_directories(halod_gpu SYSTEM PRIVATE ${HALOD_CUDA_INCLUDE})
target_compile_definitions(halod_gpu PRIVATE HALOD_OLDEST_ARCHITECTURE=${oldest})
