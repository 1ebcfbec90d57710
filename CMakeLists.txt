# For add_subdirectory and FetchContent. Cargo builds the library, and the targets are those of
# find_package(bufferkdtree).
cmake_minimum_required(VERSION 3.14)
project(bufferkdtree LANGUAGES NONE)

find_program(BUFFERKDTREE_CARGO cargo)
if(NOT BUFFERKDTREE_CARGO)
  message(FATAL_ERROR "cargo was not found: install Rust from https://rustup.rs and try again.")
endif()
set(BUFFERKDTREE_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Cargo's build folder")
set(BUFFERKDTREE_RUST_TARGET "" CACHE STRING "Rust's target triple, if not that of the toolchain")

set(options --release --locked --lib --target-dir "${BUFFERKDTREE_TARGET_DIR}")
if(BUFFERKDTREE_RUST_TARGET)
  list(APPEND options --target "${BUFFERKDTREE_RUST_TARGET}")
elseif(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "To cross-compile, set BUFFERKDTREE_RUST_TARGET to Rust's target triple.")
endif()
get_filename_component(folder "${BUFFERKDTREE_TARGET_DIR}/${BUFFERKDTREE_RUST_TARGET}/release" ABSOLUTE)

set(static "${folder}/libbufferkdtree.a")
if(WIN32)
  set(shared "${folder}/bufferkdtree.dll")
  set(import "${folder}/libbufferkdtree.dll.a")
  set(system_libraries dbghelp ntdll userenv ws2_32)
  if(MSVC)
    set(static "${folder}/bufferkdtree.lib")
    set(import "${folder}/bufferkdtree.dll.lib")
  endif()
else()
  set(shared "${folder}/libbufferkdtree${CMAKE_SHARED_LIBRARY_SUFFIX}")
  set(import "")
  set(system_libraries pthread ${CMAKE_DL_LIBS} m)
endif()

# It always runs, since Cargo knows what is out of date.
add_custom_target(bufferkdtree_cargo
  COMMAND "${BUFFERKDTREE_CARGO}" build ${options}
  BYPRODUCTS "${shared}" "${static}" ${import}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

add_library(bufferkdtree::bufferkdtree SHARED IMPORTED GLOBAL)
add_dependencies(bufferkdtree::bufferkdtree bufferkdtree_cargo)
set_target_properties(bufferkdtree::bufferkdtree PROPERTIES
  IMPORTED_LOCATION "${shared}"
  IMPORTED_IMPLIB "${import}"
  IMPORTED_NO_SONAME TRUE
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")

add_library(bufferkdtree::static STATIC IMPORTED GLOBAL)
add_dependencies(bufferkdtree::static bufferkdtree_cargo)
set_target_properties(bufferkdtree::static PROPERTIES
  IMPORTED_LOCATION "${static}"
  INTERFACE_LINK_LIBRARIES "${system_libraries}"
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")

add_library(bufferkdtree::compat INTERFACE IMPORTED GLOBAL)
set_target_properties(bufferkdtree::compat PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/include/compat")
