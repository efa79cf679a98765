find_package(OpenSSL REQUIRED)
find_package(Protobuf MODULE REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

# Generated code is not ours to lint, so it stays out of the folders named after our own.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# Builds the messages and stubs of ROOT/STEM.proto, for each STEM, as the library NAME. With
# NO_STUBS, only the messages.
function(baton_proto_library name root)
  cmake_parse_arguments(arg NO_STUBS "" "" ${ARGN})
  set(sources)
  foreach(stem ${arg_UNPARSED_ARGUMENTS})
    set(outputs ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h)
    set(plugin)
    file(STRINGS ${root}/${stem}.proto services REGEX "^service ")
    if(services AND NOT arg_NO_STUBS AND NOT BATON_CLIENT_ONLY)  # The library calls methods by name.
      list(APPEND outputs ${generated}/${stem}.grpc.pb.cc ${generated}/${stem}.grpc.pb.h)
      set(plugin --grpc_out=${generated}
                 --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    endif()
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc -I${root} --cpp_out=${generated} ${plugin} ${root}/${stem}.proto
      DEPENDS ${root}/${stem}.proto)
    list(APPEND sources ${outputs})
  endforeach()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
  target_compile_options(${name} PRIVATE -w)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf gRPC::grpc++)
endfunction()

baton_proto_library(baton_generated ${CMAKE_CURRENT_SOURCE_DIR}
  baton/v1/admin baton/v1/baton baton/v1/status_details)
if(NOT BATON_CLIENT_ONLY)
  baton_proto_library(baton_peer_generated ${CMAKE_CURRENT_SOURCE_DIR} baton/peer/v1/peer)
  baton_proto_library(baton_etcd_generated ${CMAKE_CURRENT_SOURCE_DIR} NO_STUBS
    etcd/election etcd/kv etcd/lock etcd/rpc)
  baton_proto_library(baton_health_generated ${CMAKE_CURRENT_SOURCE_DIR} grpc/health/v1/health)
  baton_proto_library(baton_reflection_generated ${CMAKE_CURRENT_SOURCE_DIR}
    grpc/reflection/v1/reflection grpc/reflection/v1alpha/reflection)
endif()

baton_library(baton_proto
  SOURCES convert.cc decode_one_shot.cc decode_operation.cc decode_request.cc decode_response.cc
          encode_request.cc encode_response.cc grpc_runtime.cc grpc_status.cc
  PUBLIC baton_base baton_generated
  PRIVATE absl::synchronization OpenSSL::Crypto)
