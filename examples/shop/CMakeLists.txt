cmake_minimum_required(VERSION 3.21)
project(shop CXX)

add_library(records STATIC records.cpp)
add_executable(shop main.cpp)
target_link_libraries(shop PRIVATE records)

# All that follows is for coldcall. A project can also keep a copy of the module beside this file.
set(HEAP "" CACHE STRING "profile, optimize, or empty for an ordinary build")
set(ALLOCATOR jemalloc CACHE STRING "jemalloc, or count to see how many bytes get the hint")
set(GATE --baseline-label release=shop --max-drop-percent 20 CACHE STRING
  "Leave it empty to get a plain link while the server is down")
if(HEAP)
  execute_process(COMMAND coldcall cmake OUTPUT_FILE ${CMAKE_BINARY_DIR}/Coldcall.cmake COMMAND_ERROR_IS_FATAL ANY)
  include(${CMAKE_BINARY_DIR}/Coldcall.cmake)
endif()

if(HEAP STREQUAL "profile")
  coldcall_profile(shop)
elseif(HEAP STREQUAL "optimize")
  coldcall_optimize(shop PROFILE_LABEL nightly=shop ALLOCATOR ${ALLOCATOR} ON_ERROR plain
    OPTIONS --label release=shop ${GATE})
endif()
