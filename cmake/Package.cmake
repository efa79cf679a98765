# What other projects get: the target baton::client, and what `cmake --install` installs.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The library's own headers, and the value types that it shares with the engine.
set(public_dirs ${PROJECT_SOURCE_DIR}/client/include ${PROJECT_SOURCE_DIR}/base/include)

# LINK_ONLY keeps our include paths and those of gRPC out of the user's compilations.
add_library(baton_public INTERFACE)
add_library(baton::client ALIAS baton_public)
set_target_properties(baton_public PROPERTIES EXPORT_NAME client)
target_compile_features(baton_public INTERFACE cxx_std_20)
target_include_directories(baton_public INTERFACE "$<BUILD_INTERFACE:${public_dirs}>"
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(baton_public INTERFACE $<LINK_ONLY:baton_client>)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

if(NOT BATON_CLIENT_ONLY)
  install(TARGETS baton baton-bench baton-server COMPONENT programs)
endif()
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS baton_public baton_client baton_proto baton_generated baton_base EXPORT baton)
# What the members of a cluster say to each other is no contract with users.
install(DIRECTORY client/include/baton base/include/baton proto/baton TYPE INCLUDE
        PATTERN peer EXCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/baton)
install(EXPORT baton NAMESPACE baton:: FILE batonTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(batonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/batonConfig.cmake
              ${PROJECT_BINARY_DIR}/batonConfigVersion.cmake
        DESTINATION ${package_dir})

if(NOT BATON_CLIENT_ONLY)
  include(${CMAKE_CURRENT_LIST_DIR}/Debian.cmake)
endif()
