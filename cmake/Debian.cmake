# Two Debian packages, through CPack: baton has the programs and the service, and libbaton-dev the
# client library.

set(debian_dir ${PROJECT_SOURCE_DIR}/deploy/debian)

# These have fixed places, so a plain `cmake --install` leaves them out.
install(FILES ${debian_dir}/baton.service DESTINATION lib/systemd/system
        COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${debian_dir}/baton.conf DESTINATION /etc/baton COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/baton
        COMPONENT service EXCLUDE_FROM_ALL)
install(FILES /usr/share/doc/libraft-dev/copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/baton
  RENAME libraft-copyright COMPONENT service EXCLUDE_FROM_ALL OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/deploy/prometheus
        DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/baton COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Baton project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "in-memory key-value server with serializable transactions")
set(CPACK_STRIP_FILES ON)
# Whatever the builder's umask.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_SERVER_PACKAGE_NAME baton)
set(CPACK_DEBIAN_SERVER_PACKAGE_SECTION database)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The server, its systemd unit, the shell and the load generator.")
set(CPACK_DEBIAN_SERVER_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "init-system-helpers, passwd")
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA
    ${debian_dir}/conffiles ${debian_dir}/postinst ${debian_dir}/prerm ${debian_dir}/postrm)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libbaton-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The static C++ client library, and the .proto files.")
# gRPC's CMake package insists that the two compilers exist.
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
       libabsl-dev libfmt-dev libgrpc++-dev libprotobuf-dev libssl-dev protobuf-compiler
       protobuf-compiler-grpc)

set(CPACK_COMPONENT_PROGRAMS_GROUP server)
set(CPACK_COMPONENT_SERVICE_GROUP server)
include(CPack)
