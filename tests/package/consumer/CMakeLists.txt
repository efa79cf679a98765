# Somebody else's project, with folders named like ours. package_test builds a copy of it.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

include_directories(${PROJECT_SOURCE_DIR})

if(BATON_SOURCE)
  include(FetchContent)
  FetchContent_Declare(baton SOURCE_DIR ${BATON_SOURCE})
  FetchContent_MakeAvailable(baton)
else()
  find_package(baton 0.1 REQUIRED)
endif()

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE baton::client)
set_target_properties(consumer PROPERTIES EXPORT_COMPILE_COMMANDS ON)
