cmake_minimum_required(VERSION 3.14)
project(consumer C)

# Any one of these three gives the same targets.
if(SUBDIRECTORY)
  add_subdirectory("${SUBDIRECTORY}" bufferkdtree EXCLUDE_FROM_ALL)
elseif(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(bufferkdtree GIT_REPOSITORY "${REPOSITORY}" GIT_TAG "${COMMIT}")
  FetchContent_MakeAvailable(bufferkdtree)
else()
  find_package(bufferkdtree ${WANTED_VERSION} REQUIRED)
endif()

add_executable(shared main.c)
target_link_libraries(shared PRIVATE bufferkdtree::bufferkdtree)

add_executable(static main.c)
target_link_libraries(static PRIVATE bufferkdtree::static)

add_executable(old_names old_names.c)
target_link_libraries(old_names PRIVATE bufferkdtree::bufferkdtree bufferkdtree::compat)
