# What the built-in strategies share. Like them, it sees the public headers alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(strategy_common STATIC ${sources})
target_include_directories(strategy_common PUBLIC .)
target_link_libraries(strategy_common PUBLIC loom_headers)
loom_source(strategy_common)
