// Only for the type checker. The server's types come from its /openapi.json, so a change there shows here.

import type { components, paths } from "openapi";
import type { Content } from "./lib/dom.js";

/** A number is null only if it is not finite. */
type Finite<T> = T extends object ? { [Key in keyof T]: Finite<T[Key]> } : Exclude<T, null>;
type Of<Name extends keyof components["schemas"]> = Finite<components["schemas"][Name]>;

declare global {
  type Answer<Path extends keyof paths, Verb extends "get" | "post" = "get"> = paths[Path][Verb] extends {
    responses: { 200: { content: { "application/json": infer Body } } };
  }
    ? Finite<Body>
    : never;

  type AliasMove = Of<"AliasMove">;
  type ColumnSchema = Of<"ColumnSchema">;
  type Effect = Of<"Effect">;
  type Epoch = Of<"Epoch">;
  type ImageSchema = Of<"ImageSchema">;
  type Job = Of<"Job">;
  type JobEvent = Of<"JobEvent"> & { type: string };
  type Model = Of<"Model">;
  type ModelVersions = Of<"ModelVersions">;
  type Outline = Required<Of<"Outline">>;
  type Schema = Of<"Schema">;
  type Settings = Of<"Settings">;
  type Forecast = Of<"ForecastResponse">;
  type Shift = Of<"Shift">;
  type Started = Of<"Started">;
  type Summary = Of<"Summary">;
  type Threshold = Of<"Threshold">;
  type Trial = Of<"Trial">;
  type VersionSummary = Of<"VersionSummary">;
  type Comparison = Answer<"/v1/models/{model}/compare", "post">;
  type Evaluation = Answer<"/v1/models/{model}/evaluate", "post">;
  type Predictions = Answer<"/v1/models/{model}/predict", "post">;
  type Rehearsal = Answer<"/v1/models/{model}/train", "post">;

  type Parameter = { name: string; description: string; "x-group"?: string; schema: { type: string; enum?: string[] } };
  type Extras = { explain?: boolean; interval?: number };
  type Session = Answer<"/v1/server"> & { needsToken: boolean; isAdmin: boolean; mayWrite: boolean };

  /** The signal ends when the user leaves. */
  type View = (at: {
    session: Session;
    signal: AbortSignal;
    id: string;
    tab: string;
    query: URLSearchParams;
  }) => Promise<Content>;
  type ModelContext = {
    session: Session;
    signal: AbortSignal;
    model: Model & { schema: Schema };
    /** NAME:3 */
    reference: string;
    versions: VersionSummary[];
    /** What stays when the user switches to another version. */
    carried: { values: Map<string, string>; file?: File };
  };
  type Tab = (context: ModelContext) => Content;
}
