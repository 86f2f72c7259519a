// A small function on the TypeScript SDK: one bucket for each XR, with a tier that it looks up.
import { Capability, Ready, fatal, serve } from "@crossplane-org/function-sdk-typescript";

serve(async (req, rsp) => {
  const settings = req.input?.settings;
  if (typeof settings !== "string" || !settings) {
    fatal(rsp, "the input needs settings: the name of a ConfigMap");
    return rsp;
  }

  const capabilities = req.meta?.capabilities ?? [];
  if (capabilities.length && !capabilities.includes(Capability.CAPABILITY_REQUIRED_RESOURCES)) {
    fatal(rsp, "this Crossplane cannot fetch required resources");
    return rsp;
  }

  const selector = { apiVersion: "v1", kind: "ConfigMap", matchName: settings, namespace: "default" };
  rsp.requirements = { resources: { settings: selector }, extraResources: {}, schemas: {} };
  const found = req.requiredResources.settings;
  if (!found) return rsp;
  if (!found.items.length) {
    fatal(rsp, `there is no ConfigMap ${settings}`);
    return rsp;
  }

  const conditions = req.observed?.resources.bucket?.resource?.status?.conditions ?? [];
  const ready = conditions.some(({ type, status }) => type === "Ready" && status === "True");
  rsp.desired.resources.bucket = {
    resource: { apiVersion: "storage.example.org/v1", kind: "Bucket", spec: { tier: found.items[0].resource.data.tier } },
    connectionDetails: {},
    ready: ready ? Ready.READY_TRUE : Ready.READY_UNSPECIFIED,
  };
  return rsp;
});
