# The image of `cargo xtask image`, for those who have Docker:
#   docker buildx build --platform linux/amd64,linux/arm64 -t REGISTRY/drey:VERSION --push .
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tzdata
WORKDIR /source
COPY . .
# With a target named, the flag does not reach procedural macros, which cannot be static.
RUN target=$(rustc --print host-tuple) \
 && RUSTFLAGS='-C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs' \
    cargo rustc --release --locked --package drey --bin drey --target "$target" \
    -- -C link-arg=-Wl,-T,deploy/rarely-run.ld \
 && deploy/image-root.sh "target/$target/release/drey" /image

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title=drey org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/local/bin
USER 9999:9999
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["help"]
