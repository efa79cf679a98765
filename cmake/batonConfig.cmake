# Read by find_package(baton). The library is static, so its users link what it depends on.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt CONFIG)
find_dependency(OpenSSL)
find_dependency(Protobuf MODULE)
find_dependency(absl CONFIG)
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/batonTargets.cmake)
