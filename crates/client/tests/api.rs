//! The API client against a small server on loopback.
#![cfg(test)]

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Query;
use axum::routing::any;
use axum::{Json, Router};
use drey_client::{Api, ApiError, Detail, Failure, Limits, Location, Policy};
use drey_flink::ObjectKind;
use futures_util::{StreamExt, stream};
use http::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::net::TcpListener;

const LONG: Duration = Duration::from_secs(30);
const SHORT: Duration = Duration::from_millis(200);
const LIMITS: Limits = Limits { read: LONG, write: LONG, page: LONG, page_size: 2, reply_bytes: 1000 };

/// Forbids writes, and records the status of each request.
struct Standby(Limits, Arc<Mutex<Vec<Option<StatusCode>>>>);

impl Policy for Standby {
    fn user_agent(&self) -> &'static str {
        "test"
    }

    fn limits(&self) -> Limits {
        self.0
    }

    fn describe(&self, failure: Failure) -> String {
        format!("{failure:?}")
    }

    fn may_write(&self) -> bool {
        false
    }

    fn request_ended(&self, _: &Method, status: Option<StatusCode>, _: Duration) {
        self.1.lock().unwrap().push(status);
    }
}

/// Five pods, in pages.
async fn pods(Query(query): Query<BTreeMap<String, usize>>) -> Json<Value> {
    let start = query.get("continue").copied().unwrap_or(0);
    let end = (start + query["limit"]).min(5);
    let token = if end < 5 { end.to_string() } else { String::new() };
    let items: Vec<_> = (start..end).map(|n| json!({ "n": n })).collect();
    Json(json!({"metadata": {"resourceVersion": "7", "continue": token}, "items": items}))
}

async fn connect(policy: Standby) -> Api {
    let stalls = async || Body::from_stream(stream::iter([Ok::<_, String>("{")]).chain(stream::pending()));
    let router = Router::new().route("/api/v1/pods", any(pods)).route("/api/v1/nodes", any(stalls));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    Api::new(kube::Config::new(url.parse().unwrap()), policy).unwrap()
}

fn all_pods() -> Location {
    Location::collection(ObjectKind::Pod, None)
}

#[tokio::test]
async fn a_list_follows_every_page_and_a_forbidden_write_is_never_sent() {
    let statuses = Arc::default();
    let (api, mut seen) = (connect(Standby(LIMITS, Arc::clone(&statuses))).await, Vec::new());
    let take = |json: &str| {
        seen.push(serde_json::from_str::<Value>(json)?["n"].clone());
        Ok(())
    };
    assert_eq!(api.list(&all_pods(), Detail::Whole, take).await, Ok("7".into()));
    assert_eq!(seen, [0, 1, 2, 3, 4]);
    assert_eq!(api.send(Method::POST, &all_pods(), &json!({})).await, Err(ApiError::NotLeader));
    assert_eq!(api.get_if_present(&all_pods().join("absent")).await, Ok(None));
    assert_eq!(*statuses.lock().unwrap(), [200, 200, 200, 404].map(|code| StatusCode::from_u16(code).ok()));
}

#[tokio::test]
async fn a_stalled_list_fails_at_the_shorter_of_its_two_deadlines() {
    for limits in [Limits { read: SHORT, ..LIMITS }, Limits { page: SHORT, ..LIMITS }] {
        let api = connect(Standby(limits, Arc::default())).await;
        let listed = api.list(&Location::nodes(), Detail::Whole, |_| Ok(())).await;
        assert_eq!(listed, Err(ApiError::Unanswered("TimedOut(200ms)".into())));
    }
}

#[tokio::test]
async fn the_size_limit_applies_to_replies_and_to_pages() {
    let api = connect(Standby(Limits { reply_bytes: 20, ..LIMITS }, Arc::default())).await;
    let reply = api.get(&all_pods().with("limit", "2")).await;
    let listed = api.list(&all_pods(), Detail::Whole, |_| Ok(())).await;
    for error in [reply.unwrap_err(), listed.unwrap_err()] {
        assert!(error.to_string().contains("length limit"), "{error}");
    }
}
