//! The pods of the sandboxes' namespace. Every request has a time limit.

use std::error::Error;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, AttachedProcess, DeleteParams, ListParams, PostParams};
use kube::{Api, Client, Config};
use tokio::time::timeout;

use crate::neutralise;
use crate::sandbox::error::SandboxError;

const ANSWER_WAIT: Duration = Duration::from_secs(10);
const STREAM_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Pods(Api<Pod>);

impl Pods {
    /// Uses `KUBECONFIG`, or else the service account of the pod that this process is in.
    pub async fn connect(namespace: &str) -> Result<Self, SandboxError> {
        let mut config = Config::infer().await.map_err(|error| {
            SandboxError::Kubernetes(format!("this is no pod, and has no KUBECONFIG ({error})"))
        })?;
        config.proxy_url = None;
        // A waiting sandbox says nothing, for up to half an hour.
        config.read_timeout = None;
        let client = Client::try_from(config).map_err(in_words)?;
        Ok(Self(Api::namespaced(client, namespace)))
    }

    pub async fn create(&self, pod: &Pod) -> Result<Pod, SandboxError> {
        answer_to(self.0.create(&PostParams::default(), pod)).await
    }

    pub async fn get(&self, name: &str) -> Result<Pod, SandboxError> {
        answer_to(self.0.get(name)).await
    }

    pub async fn list(&self, which: &ListParams) -> Result<Vec<Pod>, SandboxError> {
        Ok(answer_to(self.0.list(which)).await?.items)
    }

    /// Starts a command in one of a pod's containers. No node keeps its streams.
    pub async fn exec(
        &self,
        name: &str,
        container: &str,
        command: Vec<String>,
    ) -> Result<AttachedProcess, SandboxError> {
        let streams = AttachParams::default()
            .container(container)
            .stdin(true)
            .stderr(false)
            .max_stdin_buf_size(STREAM_BUFFER_BYTES)
            .max_stdout_buf_size(STREAM_BUFFER_BYTES);
        answer_to(self.0.exec(name, command, &streams)).await
    }

    /// A pod that has already gone is no error.
    pub async fn delete(&self, name: &str) -> Result<(), SandboxError> {
        answer_to(async {
            match self.0.delete(name, &DeleteParams::default()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                outcome => outcome.map(drop),
            }
        })
        .await
    }
}

async fn answer_to<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, SandboxError> {
    match timeout(ANSWER_WAIT, request).await {
        Ok(answer) => answer.map_err(in_words),
        Err(_) => Err(SandboxError::Kubernetes(
            "the API server does not answer".to_owned(),
        )),
    }
}

fn in_words(error: kube::Error) -> SandboxError {
    if let kube::Error::Api(status) = &error {
        return SandboxError::Kubernetes(neutralise(&status.message));
    }
    let mut root: &dyn Error = &error;
    while let Some(inner) = root.source() {
        root = inner;
    }
    SandboxError::Kubernetes(format!("a request to the API server failed: {root}"))
}
