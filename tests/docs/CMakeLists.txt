add_test(NAME Docs.LinksAndIndex COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/test_links.py")
set_tests_properties(Docs.LinksAndIndex PROPERTIES LABELS docs)
