# Builds the example against an installed SDK.
cmake_minimum_required(VERSION 3.16)
project(train LANGUAGES CXX)

find_package(fleetprof 0.1 REQUIRED)
add_executable(train train.cc)
target_link_libraries(train PRIVATE fleetprof::sdk)
