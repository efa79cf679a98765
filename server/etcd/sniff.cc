#include "server/etcd/sniff.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "server/access/pem.h"

namespace baton::server::etcd {
namespace {

constexpr std::string_view kHttp2Preface = "PRI ";
constexpr char kTlsHandshake = 0x16;

int NoteOffer(SSL* session, int* /*alert*/, void* protocol) {
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  SSL_client_hello_get0_ext(session, TLSEXT_TYPE_application_layer_protocol_negotiation, &bytes,
                            &size);
  const std::string_view offer(reinterpret_cast<const char*>(bytes), size);
  const auto has = [offer](std::string_view name) {
    return offer.find(name) != std::string_view::npos;
  };
  *static_cast<Protocol*>(protocol) =
      has("\x02h2") && !has("\x08http/1.1") ? Protocol::kGrpc : Protocol::kHttp;
  return SSL_CLIENT_HELLO_RETRY;
}

// Lets OpenSSL read a copy of the client's hello, and stops it there.
Protocol SniffTls(std::string_view first_bytes) {
  Protocol protocol = Protocol::kUndecided;
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  SSL_CTX_set_client_hello_cb(context.get(), NoteOffer, &protocol);
  const Owned<SSL, SSL_free> session(SSL_new(context.get()));
  BIO* const input = BIO_new_mem_buf(first_bytes.data(), static_cast<int>(first_bytes.size()));
  BIO_set_mem_eof_return(input, -1);
  SSL_set_bio(session.get(), input, BIO_new(BIO_s_null()));
  const bool is_broken = SSL_get_error(session.get(), SSL_accept(session.get())) == SSL_ERROR_SSL;
  ERR_clear_error();
  return is_broken ? Protocol::kHttp : protocol;
}

}  // namespace

Protocol Sniff(std::string_view first_bytes) {
  if (first_bytes.starts_with(kTlsHandshake)) return SniffTls(first_bytes);
  if (first_bytes.starts_with(kHttp2Preface)) return Protocol::kGrpc;
  return kHttp2Preface.starts_with(first_bytes) ? Protocol::kUndecided : Protocol::kHttp;
}

}  // namespace baton::server::etcd
