//! Gives every request's body a time limit and a share of the budget, whichever handler reads it.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use actix_web::body::MessageBody;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::error::PayloadError;
use actix_web::http::StatusCode;
use actix_web::middleware::Next;
use actix_web::web::Bytes;
use actix_web::{HttpMessage, HttpRequest};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};

use super::budget::{NoRoom, Share};
use super::problem::{HttpResult, Problem};
use super::state::State;

const BODY_TIME: Duration = Duration::from_secs(60);
/// The route whose body goes to quarantine a piece at a time, under a time limit of its own.
const STREAMED: &str = "/v1/files";

/// Puts the meter between a request's body and its handler.
pub async fn meter<B: MessageBody>(
    app: State,
    mut request: ServiceRequest,
    next: Next<B>,
) -> actix_web::Result<ServiceResponse<B>> {
    if request.method().is_safe() || request.path() == STREAMED {
        return next.call(request).await;
    }
    let share = Rc::new(app.budget.open());
    request.extensions_mut().insert(Rc::clone(&share));
    let deadline = Instant::now() + BODY_TIME;
    let body = (request.take_payload(), Rc::clone(&share));
    let pieces = stream::unfold(body, move |(mut payload, share)| async move {
        let piece = next_piece(&mut payload, &share, deadline).await?;
        Some((piece, (payload, share)))
    });
    request.set_payload(Payload::Stream {
        payload: pieces.fuse().boxed_local(),
    });
    let response = next.call(request).await;
    share.release();
    response
}

async fn next_piece(
    payload: &mut Payload,
    share: &Share,
    deadline: Instant,
) -> Option<Result<Bytes, PayloadError>> {
    let failure = |kind: io::ErrorKind| Some(Err(PayloadError::Io(kind.into())));
    tokio::select! {
        biased;
        piece = payload.next() => match piece? {
            Ok(bytes) if share.grow(bytes.len()).is_err() => failure(io::ErrorKind::OutOfMemory),
            Ok(_) if Instant::now() > deadline => failure(io::ErrorKind::TimedOut),
            piece => Some(piece),
        },
        () = share.dropped() => failure(io::ErrorKind::OutOfMemory),
        () = sleep_until(deadline) => failure(io::ErrorKind::TimedOut),
    }
}

/// Notes that a request's sender has proved who they are.
pub fn prove(request: &HttpRequest) -> HttpResult<()> {
    Ok(share_of(request).map_or(Ok(()), |share| share.prove())?)
}

/// Takes room for something that was built from a request's body.
pub fn charge(request: &HttpRequest, bytes: usize) -> HttpResult<()> {
    Ok(share_of(request).map_or(Ok(()), |share| share.grow(bytes))?)
}

/// Gives back a request's room, once nothing of its body is left in memory.
pub fn release(request: &HttpRequest) {
    if let Some(share) = share_of(request) {
        share.release();
    }
}

fn share_of(request: &HttpRequest) -> Option<Rc<Share>> {
    request.extensions().get::<Rc<Share>>().cloned()
}

/// The problem with a body that did not arrive whole.
pub fn cut_short(error: &PayloadError) -> Problem {
    match error {
        PayloadError::Io(error) if error.kind() == io::ErrorKind::OutOfMemory => NoRoom.into(),
        PayloadError::Io(error) if error.kind() == io::ErrorKind::TimedOut => Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "too_slow",
            "the body took over a minute to arrive",
        ),
        _ => Problem::bad_request("the body ended early"),
    }
}

impl From<NoRoom> for Problem {
    fn from(_: NoRoom) -> Self {
        Self::busy("the gateway has no room for this body just now; try again")
    }
}
