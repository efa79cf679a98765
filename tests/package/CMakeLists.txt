baton_test(package_test
  SOURCES package_test.cc
  LIBRARIES baton_system_support)
target_compile_definitions(package_test PRIVATE
  BATON_BUILD_DIR="${PROJECT_BINARY_DIR}" BATON_CMAKE="${CMAKE_COMMAND}"
  BATON_CPACK="${CMAKE_CPACK_COMMAND}"
  BATON_COMPILER="${CMAKE_CXX_COMPILER}" BATON_CCACHE="$<$<BOOL:${BATON_CCACHE}>:${BATON_CCACHE}>")
add_dependencies(package_test baton baton-bench)
