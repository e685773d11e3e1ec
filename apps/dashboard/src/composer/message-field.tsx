import { type ComponentProps, type ReactNode, useLayoutEffect, useRef } from 'react';

/** A touch keyboard has no Shift+Enter, so there Enter makes a new line. */
export const HAS_KEYS = !matchMedia('(pointer: coarse)').matches;

/** Grows with its text. Enter submits its form. */
export function MessageField({ onKeyDown, ...props }: ComponentProps<'textarea'>): ReactNode {
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (!field.current || CSS.supports('field-sizing: content')) return;
    field.current.style.height = '0';
    field.current.style.height = `${field.current.scrollHeight}px`;
  }, [props.value]);
  return (
    <textarea
      {...props}
      ref={field}
      className="message-field"
      rows={1}
      onKeyDown={(event) => {
        onKeyDown?.(event);
        if (!HAS_KEYS || event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
        event.preventDefault();
        event.currentTarget.form?.requestSubmit();
      }}
    />
  );
}
