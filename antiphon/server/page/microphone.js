const EXPLANATIONS = {
  NotAllowedError: "The microphone was refused. Allow it in the site settings, beside the address bar.",
  NotFoundError: "No microphone was found. Plug one in and press “Use microphone”.",
  NotReadableError: "The microphone could not be started. Another program may be using it.",
};

/** The microphone's track. Throws an error whose message is meant for the user. */
export async function openMicrophone() {
  if (!window.isSecureContext) {
    throw new Error("Browsers allow the microphone only over HTTPS or on localhost, and this page is on neither.");
  }
  try {
    const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true, autoGainControl: true };
    return (await navigator.mediaDevices.getUserMedia({ audio })).getAudioTracks()[0];
  } catch (cause) {
    throw new Error(EXPLANATIONS[cause.name] ?? `The microphone failed (${cause.message}).`, { cause });
  }
}
