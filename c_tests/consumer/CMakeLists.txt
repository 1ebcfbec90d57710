cmake_minimum_required(VERSION 3.13)
project(consumer C)

find_package(bufferkdtree ${WANTED_VERSION} REQUIRED)

add_executable(shared main.c)
target_link_libraries(shared PRIVATE bufferkdtree::bufferkdtree)

add_executable(static main.c)
target_link_libraries(static PRIVATE bufferkdtree::static)

add_executable(old_names old_names.c)
target_link_libraries(old_names PRIVATE bufferkdtree::bufferkdtree bufferkdtree::compat)
