#pragma once

#include <boost/property_tree/xml_parser.hpp>
#include <sstream>
#include <string>

namespace fleetprof {

using XmlTree = boost::property_tree::ptree;

// Empty if it is no XML.
inline XmlTree ParseXml(const std::string& text) {
  XmlTree tree;
  std::istringstream stream(text);
  try {
    boost::property_tree::read_xml(stream, tree);
  } catch (const boost::property_tree::xml_parser_error&) {
    tree.clear();
  }
  return tree;
}

}  // namespace fleetprof
