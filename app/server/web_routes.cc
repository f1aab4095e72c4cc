#include <algorithm>

#include "app/server/routes.h"
#include "query/web/web_files.h"

namespace fleetprof {
namespace {

// Text from devices reaches the page, so only the page's own files may run, and they may talk only to this server.
constexpr char kContentSecurityPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types default";

std::string WebTypeOf(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

absl::StatusOr<HttpReply> ServeWebFile(std::string_view name) {
  const std::span<const WebFile> files = WebFiles();
  const auto file = std::ranges::find(files, name, &WebFile::name);
  if (file == files.end()) return Error(Code::kNotFound, "the web page has no file {}", name);
  HttpReply reply{200, WebTypeOf(name), std::string(file->bytes)};
  // Without no-cache, a browser could mix the modules of two versions after an upgrade.
  reply.headers = {{"Content-Security-Policy", kContentSecurityPolicy}, {"Cache-Control", "no-cache"}};
  return reply;
}

}  // namespace

void AddWebRoutes(Router& router) {
  router.Add({"GET", "/", {}, [](const HttpRequest&) { return ServeWebFile("index.html"); }, Lane::kQuick});
  router.Add({"GET",
              "/static/{file}",
              {},
              [](const HttpRequest& request) {
                return ServeWebFile(std::string_view(request.path).substr(std::string_view("/static/").size()));
              },
              Lane::kQuick});
}

}  // namespace fleetprof
