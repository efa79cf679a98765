# What other projects get: the target baton::client, and what `cmake --install` installs.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Our sources include "base/status.h", which may be a user's file too. So users get copies that live
# under baton/ and include each other by that name.
set(public_headers
  base/check.h base/key_range.h base/one_shot.h base/status.h base/types.h
  client/admin.h client/call.h client/client.h client/cursor.h client/input_iterator.h
  client/transaction.h client/watcher.h)
set(public_dir ${PROJECT_BINARY_DIR}/include)
set(copies)
foreach(header ${public_headers})
  add_custom_command(
    OUTPUT ${public_dir}/baton/${header}
    COMMAND ${CMAKE_COMMAND} -DFROM=${PROJECT_SOURCE_DIR}/${header} -DTO=${public_dir}/baton/${header}
            -P ${CMAKE_CURRENT_LIST_DIR}/PublishHeader.cmake
    DEPENDS ${PROJECT_SOURCE_DIR}/${header} ${CMAKE_CURRENT_LIST_DIR}/PublishHeader.cmake
    VERBATIM)
  list(APPEND copies ${public_dir}/baton/${header})
endforeach()
file(CONFIGURE OUTPUT ${public_dir}/baton/client.h
     CONTENT "#pragma once\n\n#include \"baton/client/client.h\"\n")
add_custom_target(baton_public_headers ALL DEPENDS ${copies})

# LINK_ONLY keeps our include paths and those of gRPC out of the user's compilations.
add_library(baton_public INTERFACE)
add_library(baton::client ALIAS baton_public)
add_dependencies(baton_public baton_public_headers)
set_target_properties(baton_public PROPERTIES EXPORT_NAME client)
target_compile_features(baton_public INTERFACE cxx_std_20)
target_include_directories(baton_public INTERFACE $<BUILD_INTERFACE:${public_dir}>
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
install(DIRECTORY ${public_dir}/baton ${PROJECT_SOURCE_DIR}/proto/baton TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/baton)
install(EXPORT baton NAMESPACE baton:: FILE batonTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(batonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/batonConfig.cmake
              ${PROJECT_BINARY_DIR}/batonConfigVersion.cmake
        DESTINATION ${package_dir})

if(NOT BATON_CLIENT_ONLY)
  include(${CMAKE_CURRENT_LIST_DIR}/Debian.cmake)
endif()
