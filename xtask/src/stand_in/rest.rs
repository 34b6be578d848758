//! Every cluster's REST API on one port, told apart by the `Host` header or by the API server's proxy.

use std::future::pending;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use drey_flink::rest::Reply;
use drey_sim::flink::Program;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{StatusCode, header};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::padding::padded;
use super::proxied;
use super::world::{Manner, Shared};
use crate::harness::{once_free, serve_http};

pub(super) async fn bind() -> Result<TcpListener> {
    once_free(async || TcpListener::bind((Ipv4Addr::UNSPECIFIED, 8081)).await).await
}

pub(super) async fn serve(listener: TcpListener, world: Shared) {
    serve_http(listener, axum::Router::new().fallback(answer).with_state(world)).await;
}

async fn answer(State(world): State<Shared>, request: Request) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()?.split(':').next());
    let host = proxied::host_of(request.headers()).unwrap_or_else(|| host.unwrap_or_default().to_owned());
    let manner = world.lock().sites.get_mut(&host).map(|site| {
        site.requests += 1;
        site.looks += usize::from(request.uri().path().ends_with("/jobs/overview"));
        site.manner
    });
    let blanks = |count| Ok::<_, std::io::Error>(Bytes::from(vec![b' '; count]));
    match manner.unwrap_or_default() {
        Manner::CountlessExceptions if request.uri().path().ends_with("/exceptions") => {
            format!(r#"{{"exceptionHistory":{{"entries":[{}{{}}]}}}}"#, "{},".repeat(2_700_000)).into_response()
        }
        Manner::Proper | Manner::Padded(_) | Manner::CountlessExceptions => {
            match properly(&world, &host, request).await {
                Some(Reply { status, mut body }) => {
                    if let Some(Manner::Padded(size)) = manner {
                        body += &" ".repeat(size.saturating_sub(body.len()));
                    }
                    let status = StatusCode::from_u16(status).unwrap_or_default();
                    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
                }
                None => StatusCode::BAD_GATEWAY.into_response(),
            }
        }
        Manner::Never => pending().await,
        Manner::Malformed => r#"{"jobs": [{"jid": 7"#.into_response(),
        Manner::Endless => Body::from_stream(stream::repeat_with(move || blanks(1 << 16))).into_response(),
        Manner::StallsLate => {
            let chunks = stream::repeat_with(move || blanks(1 << 16)).take(7 << 4);
            Body::from_stream(chunks.chain(stream::pending())).into_response()
        }
        Manner::CutShort => {
            let breaks = stream::once(tokio::time::sleep(Duration::from_millis(50)));
            let chunks = stream::iter([blanks(9)]).chain(breaks.map(|()| Err(std::io::ErrorKind::Other.into())));
            Body::from_stream(chunks).into_response()
        }
        Manner::Trickle => {
            let ticks = stream::repeat(()).then(|()| tokio::time::sleep(Duration::from_millis(200)));
            Body::from_stream(ticks.map(move |()| blanks(1))).into_response()
        }
    }
}

async fn properly(world: &Shared, host: &str, request: Request) -> Option<Reply> {
    let (head, body) = request.into_parts();
    let path = head.uri.path_and_query()?.as_str().trim_start_matches("/v1");
    let ok = |body: Value| Some(Reply { status: 200, body: body.to_string() });
    if path == "/jars/upload" {
        let size = body.into_data_stream().try_fold(0, async |size, chunk| Ok(size + chunk.len())).await.ok()?;
        world.lock().sites.get_mut(host)?.uploaded_bytes = size;
        return ok(json!({"filename": "/tmp/flink-web-upload/1_job.jar", "status": "success"}));
    }
    let body = serde_json::from_slice(&to_bytes(body, usize::MAX).await.ok()?).unwrap_or_default();
    match (head.method.as_str(), path.starts_with("/jars/")) {
        ("POST", true) => {
            // A `main` goes on when its caller has gone.
            tokio::spawn(run_main(world.clone(), host.to_owned(), Program::of_run_request(&body)?)).await.ok()?
        }
        (_, true) => ok(json!({})),
        (_, false) if path == "/taskmanagers" => ok(json!({"taskmanagers": []})),
        (method, false) => {
            let reply =
                world.lock().with_job_manager(host, |flink, around| flink.handle(method, path, &body, around))?;
            let body = match (reply.status, proxied::host_of(&head.headers)) {
                (200, Some(_)) => proxied::lifelike(path, padded(path, reply.body)),
                (200, None) => padded(path, reply.body),
                _ => reply.body,
            };
            Some(Reply { body, ..reply })
        }
    }
}

async fn run_main(world: Shared, host: String, program: Program) -> Option<Reply> {
    let (pause, id) = (world.lock().sites.get(&host)?.main_takes, program.id);
    tokio::time::sleep(pause).await;
    Some(match world.lock().with_job_manager(&host, |flink, around| flink.submit(program, around))? {
        Ok(()) => Reply { status: 200, body: json!({"jobid": id}).to_string() },
        Err(why) => Reply { status: 400, body: json!({"errors": [why]}).to_string() },
    })
}
