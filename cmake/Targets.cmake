# How libraries and programs are declared. Includes are written from the project's root.

# baton_library(NAME SOURCES file... [PUBLIC lib...] [PRIVATE lib...])
function(baton_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# Sanitizers bring their own allocator.
add_library(baton_allocator INTERFACE)
if(NOT BATON_SANITIZE AND NOT BATON_CLIENT_ONLY)
  find_library(BATON_JEMALLOC jemalloc REQUIRED)
  target_link_libraries(baton_allocator INTERFACE -Wl,--push-state,--no-as-needed ${BATON_JEMALLOC}
                                                  -Wl,--pop-state)
  target_compile_definitions(baton_allocator INTERFACE BATON_JEMALLOC)
endif()

# baton_program(NAME SOURCES file... LIBRARIES lib...) builds bin/NAME.
function(baton_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE baton_allocator ${arg_LIBRARIES})
  target_compile_definitions(${name} PRIVATE BATON_VERSION="${PROJECT_VERSION}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
