find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

baton_library(baton_shell_parser
  SOURCES command.cc parser.cc words.cc
  PUBLIC baton_base)

baton_library(baton_shell
  SOURCES answer_json.cc answer_text.cc console.cc interrupts.cc session.cc
  PUBLIC baton_client baton_shell_parser
  PRIVATE nlohmann_json::nlohmann_json)

baton_program(baton
  SOURCES main.cc
  LIBRARIES baton_shell CLI11::CLI11)
