# baton_fuzzer(NAME LIBRARIES lib...) builds NAME_fuzzer.cc: with libFuzzer in the fuzz preset, and
# otherwise as a test that runs each input in corpus/NAME once.
function(baton_fuzzer name)
  cmake_parse_arguments(arg "" "" "LIBRARIES" ${ARGN})
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE ${arg_LIBRARIES})
  if(BATON_SANITIZE MATCHES "fuzzer")
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${name}_fuzzer PRIVATE baton_replay_corpus)
    add_test(NAME Corpus.${name} COMMAND ${name}_fuzzer ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  endif()
endfunction()

baton_library(baton_replay_corpus SOURCES replay_corpus.cc)

baton_fuzzer(log LIBRARIES baton_engine_support)
baton_fuzzer(backup LIBRARIES baton_engine_support baton_ops)
if(NOT BATON_ENGINE_ONLY)
  baton_fuzzer(request LIBRARIES baton_front_end)
  baton_fuzzer(shell_command LIBRARIES baton_shell_parser)
  baton_fuzzer(import_file LIBRARIES baton_shell_formats)
endif()
