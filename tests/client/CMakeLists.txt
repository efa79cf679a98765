baton_test(shell_parser_test
  SOURCES shell_parser_test.cc
  LIBRARIES baton_shell_parser)

baton_test(client_test
  SOURCES client_test.cc deadline_test.cc
  LIBRARIES baton_system_support)
