cmake_minimum_required(VERSION 3.22)
project(halod VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
endif()
option(HALOD_WERROR "Treat warnings as errors" OFF)
set(HALOD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE HALOD_VERSION="${PROJECT_VERSION}")
# Contraction would make a result's bits depend on the instruction set. The other two only let loops become vectors.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${HALOD_WERROR}>:-Werror>)
if(HALOD_SANITIZE)
  add_compile_options(-fsanitize=${HALOD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HALOD_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(library hwloc jansson libmicrohttpd libxxhash sqlite3 ucx)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()

# One library for each folder. What it links to is all that it may include: see docs/architecture.md.
function(halod_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c ${name}/ops/*.c)
  add_library(halod_${name} STATIC ${sources})
  target_link_libraries(halod_${name} PUBLIC ${ARGN})
endfunction()

halod_layer(core PkgConfig::jansson m)
halod_layer(os halod_core PkgConfig::hwloc Threads::Threads)
halod_layer(cpu halod_os)

target_sources(halod_cpu PRIVATE cpu/kernels/choose.c cpu/kernels/generic.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(halod_cpu PRIVATE cpu/kernels/avx2.c cpu/kernels/avx512.c)
  set_source_files_properties(cpu/kernels/avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(cpu/kernels/avx512.c PROPERTIES COMPILE_OPTIONS
                              "-mavx512f;-mavx512dq;-mavx512bw;-mavx512vl;-mfma;-mprefer-vector-width=512")
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  target_sources(halod_cpu PRIVATE cpu/kernels/neon.c)
endif()
