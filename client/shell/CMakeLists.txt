find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

# The first three need no server and no gRPC.

baton_library(baton_shell_files
  SOURCES transfer/descriptor.cc transfer/input_file.cc transfer/output_file.cc
  PUBLIC baton_base)

baton_library(baton_shell_parser
  SOURCES command.cc completion.cc parser.cc word_reader.cc words.cc
  PUBLIC baton_base
  PRIVATE baton_shell_files baton_time_text absl::strings)

baton_library(baton_shell_formats
  SOURCES formats/codecs.cc formats/csv_reader.cc formats/csv_record.cc formats/fields.cc
          formats/format.cc formats/ignored_names.cc formats/json_reader.cc formats/line_reader.cc
          formats/row_reader.cc formats/row_writer.cc formats/text_decoder.cc
  PUBLIC baton_time_text
  PRIVATE baton_shell_parser absl::strings ICU::uc simdjson::simdjson)

baton_library(baton_shell
  SOURCES answer_json.cc answer_text.cc clear.cc compact.cc console.cc help.cc listing.cc
          printer.cc readable.cc session.cc watch.cc
          terminal/full_screen.cc terminal/history.cc terminal/interrupts.cc terminal/line_editor.cc
          terminal/progress.cc terminal/screen.cc terminal/wait_note.cc
          top/frame.cc top/interval.cc top/top.cc
          transfer/export.cc transfer/import.cc transfer/loader.cc
  PUBLIC baton_client baton_shell_parser
  PRIVATE baton_shell_files baton_shell_formats absl::flat_hash_set nlohmann_json::nlohmann_json
          PkgConfig::libedit)

baton_program(baton
  SOURCES main.cc
  LIBRARIES baton_shell CLI11::CLI11)
